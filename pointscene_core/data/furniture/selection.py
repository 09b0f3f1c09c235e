"""The Sweet Home 3D models that are used, by library and kind. All are CC0 or CC BY: see docs/credits.md.

A library's name does not settle a model's licence: read the notice beside the model before adding it.

They are listed one by one because catalog names mislead: one "Box" is a wall of cupboards, and a "Screen" a room
divider. Each listed model is a single object of its kind, at a likely size, whose front is the catalog's +z.
"""

_MODELS = {
    "Blend Swap CC-0": {
        "dining_chair": """
            oakChair plasticChair sillaBlanca chair antiqueChair chairWithCushion chair2 osakaChair thonet armchair
        """,
        "stool": "foldingChair",
        "bar_stool": "silla2 stool stool2",
        "armchair": "designChair armchair2 modernArmchair winchesterArmchair",
        "sofa": "couch sofa2 winchesterSofa",
        "corner_sofa": "couch2 L_shaped_sofa sofa",
        "double_bed": "bed1 bed2 bedWithTexture bed3",
        "dining_table": "table",
        "round_table": "oakTable tableWithTablecloth",
        "desk": "desk lbDesk",
        "wardrobe": "wardrobeWithSlidingDoors highCabinet",
        "nightstand": "bedsideTable2",
        "sideboard": "shelves",
        "locker": "cupboard bookcase",
        "base_cabinet": "drawersCabinet lowerCabinet",
        "wall_cabinet": "glassDoorCabinet smallUpperCabinet upperCabinet",
        "bookshelf": "verticalShelves",
        "refrigerator": "refrigerator largeFridge",
        "toilet": "toiletsUnit",
        "pedestal_sink": "washbasin",
        "trash_bin": "dustbin",
        "tv": "led_tv",
        "plant": "plant",
        "small_plant": "littlePlant augalas cactus orchids",
        "table_lamp": "desklamp",
        "ceiling_lamp": "ceilingFan lamp2",
        "box": "ammoBox crate box",
        "bag": "briefcase handbag",
        "heap": "slippers",
        "pillow": "teddyBear",
        "floor_device": "speaker3 electricGuitar fireExtinguisher",
        "equipment": "caballito pianoAQueue",
        "radiator": "radiator1 radiator radiator3",
        "hanging_clothes": "towel2 towel3",
        "wall_box": "toiletPaperDispenser cuckooClock wallLight",
        "range_hood": "rangeHood",
        "appliance": "speaker2",
        "kitchenware": "kitchenaid coffeeBrewer",
        "small_item": "headphones",
    },
    "Blend Swap CC-BY": {
        "dining_chair": """
            cafe_set_mota_chair cafe_set_tonon_chair chairWithCushion ella_chair_f classSeat foldingChair plaidChair
            kitchenChair chair3 chair4
        """,
        "stool": "green_stool",
        "armchair": "leaf_chair armchair1 fotel armChair2",
        "sofa": "sofa2 sofa3 couch3",
        "corner_sofa": "cornerSofa",
        "single_bed": "juniorBed",
        "double_bed": "lettoCloud",
        "bunk_bed": "bunkBed",
        "dining_table": "table",
        "round_table": "cafe_set_mota_table",
        "coffee_table": "coffeeTable",
        "side_table": "cafe_set_tonon_table",
        "desk": "biurko3 simpleDesk officeTable",
        "wardrobe": "wardrobe wardrobe2",
        "dresser": "chest dresserWithDrawers",
        "nightstand": "bedsideTable",
        "tv_unit": "tvStand",
        "base_cabinet": "kitchenDrawersCabinet kitchenIsland kitchenLowerCabinet kitchenSmallLowerCabinet",
        "wall_cabinet": "kitchenSmallUpperCabinet kitchenUpperCabinet",
        "bookshelf": "bookcase",
        "toilet": "toilets_unit_jay_hardy modernToilet",
        "pedestal_sink": "washbasin_jay_hardy",
        "bathtub": "bath_jay_hardy",
        "plant": "mediumIndoorPlant spatifilum yuccaPlant",
        "small_plant": "luckyBamboo decorativePlant spider_plant succulentPlant tulip white_lily tulips",
        "table_lamp": "lamp",
        "ceiling_lamp": "hangingLight",
        "bag": "backpack suitcase",
        "equipment": "piano abdominalBench bike treadmill",
        "radiator": "bathroomRadiator modernRadiator radiatorAndTowels",
        "hanging_clothes": "suit towel",
        "range_hood": "hood",
        "stove": "largeStove",
        "washing_machine": "washing_machine",
        "laptop": "laptop",
        "appliance": "microwave radio",
        "kitchenware": "boiler kitchenblender largePan breadBox utensilsPot coffeePress espressokettle",
    },
    "Kator Legaz": {
        "dining_chair": "cafe-chair dining-chair",
        "office_chair": "office-chair",
        "bar_stool": "bar-stool",
        "armchair": "mid-century-chair",
        "sofa": "futon-couch mid-century-bench-sofa mid-century-sofa",
        "dining_table": "folding-table glass-dining-table",
        "round_table": "cafe-table",
        "filing_cabinet": "filing-cabinet",
        "bookshelf": "full-bookcase",
        "rack": "utility-shelving",
        "refrigerator": "fridge",
        "trash_bin": "park-trashcan residential-trashcan bullet-trash-can recycling-bin",
        "blind": "window-blinds",
        "person": "female-01-casual-clothing male-01-suit",
        "ceiling_lamp": "fluorescent fluorescent-strip hanging-restaurant-light track-lights",
        "box": "trunk-large",
        "keyboard": "MIDI-keyboard",
        "wall_box": "bathroom-tissue",
        "laptop": "apple-ibook-2001",
        "kitchenware": "coffee-maker",
        "small_item": "red-wine-bottle-01",
    },
    "Scopia": {
        "dining_chair": """
            silla_teca chair3 chair4 chair tubular_chair plastic_chair white_kitchen_chair modern_armchair
        """,
        "office_chair": "office_chair kids_desk_chair",
        "bar_stool": "bar_chair kitchen_stool",
        "armchair": "ext_chair armchair3 armchair armchair1 armchair2 rattanArmchair",
        "sofa": """
            clear_sofa simple_sofa beige_sofa_2seats beige_sofa burlap_sofa leather_sofa sofa_white_beige
            convertible-sofa-BZ-closed rattanSofa
        """,
        "single_bed": "children_bed hospital-bed captains-bed",
        "double_bed": "bed1 iron_bed convertible-sofa-BZ-opened",
        "dining_table": """
            black_table table4 wooden_table_office metal_glass_table glass_table_office desk_table
            wooden_office_alder_table white_kitchen_table table-with-leaning-feet
        """,
        "round_table": "round-table",
        "coffee_table": "saloon_table coffee_table living_room_table table_wood_and_iron coffee-table2 rattanTable",
        "bar_table": "bar_table",
        "desk": "wooden_office_pear_table_rect table-on-trestles kids_desk_table kids_wooden_desk",
        "corner_desk": "wooden_office_pear_table wooden_office_teak_table",
        "wardrobe": "wardrobe1",
        "locker": "office_furniture1 office_box",
        "bookshelf": "kids_shelves",
        "wall_sink": "bathroom3 bathroom4 small_lavatory",
        "bathtub": "corner_bathtub islandBath",
        "tv": "tv",
        "wall_tv": "wall-flat-tv",
        "curtain": "curtain",
        "person": "mannequinMale mannequinBrunette",
        "plant": "maceta christmas_tree ficus",
        "small_plant": "calla_lily_with_roses bonsai-tree",
        "floor_lamp": "living_lamp",
        "table_lamp": "desk_lamp1 desk_lamp2 little_lamp1 little_lamp2 little_lamp3 table_lamp livingroom_lamp1",
        "ceiling_lamp": "saloon_lamp ceiling-lamp",
        "box": "cardboard-box open-cardboard-box",
        "bag": "shopping-basket",
        "heap": "folded_clothes sneakers",
        "ottoman": "puff",
        "floor_device": "water_cooler broom cat dog vase5",
        "equipment": """
            fireplace1 indoor-bike clothes-horse step-ladder-metal step-ladder-wood stroller tricycle bicycle
        """,
        "coat_rack": "clothes-rack",
        "hanging_clothes": "com_bath3",
        "wall_box": "gaz_water_heater intercom_with_screen intercom",
        "range_hood": "kitchenHood",
        "washing_machine": "clothes_washing_machine dryer_machine",
        "air_conditioner": "internal-unity-air-conditioning",
        "appliance": "dvd inkjet_and_scanner_printer mini_stereo stereo_amplifier small-oven coffee_machine",
        "kitchenware": """
            cooker teapot bowlWithFruits bowlWithSalad deepFryerWithFrenchFries kitchenKnifeStandSet paperTowelHolder
            toaster
        """,
        "small_item": "frame1 frame2 old_jar pottery wine_bottle vase1 vase2 vase3 jar bandeja phone",
    },
    "Reallusion": {
        "person": """
            female01 female02 female03 male01 male02 male03 holdingMale01 holdingFemale01 holdingFemale02
            holdingFemale03 boyStanding girlStanding
        """,
        "sitting_person": "sitFemale03 sitMale01 sitMale02 boySitting girlSittingTable",
    },
}

KIND_OF_MODEL = {
    f"{library}#{name}": kind
    for library, kinds in _MODELS.items()
    for kind, names in kinds.items()
    for name in names.split()
}
